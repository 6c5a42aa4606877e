"""`abtest run`"""
