"""`abtest tune`"""
