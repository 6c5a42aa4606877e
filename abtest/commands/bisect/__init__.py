"""`abtest bisect`"""
