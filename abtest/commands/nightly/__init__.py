"""`abtest nightly`"""
