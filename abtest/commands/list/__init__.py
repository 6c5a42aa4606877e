"""`abtest list`"""
