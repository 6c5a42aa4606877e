"""`abtest doctor`"""
