"""Does the cost rise in every direction from the reference dictionary, as the theory says?"""
