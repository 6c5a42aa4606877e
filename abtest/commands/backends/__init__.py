"""`abtest backends`"""
