"""`abtest report`"""
