"""`abtest history`: what the nights have stored, as trends."""
