"""`abtest select`"""
