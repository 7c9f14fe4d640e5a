"""How often, and how closely, does dictionary learning find the reference dictionary?"""
