"""`abtest env`"""
