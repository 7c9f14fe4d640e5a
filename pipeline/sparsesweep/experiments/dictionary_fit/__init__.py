"""How well does a dictionary learned from your signals or image code those that were held out?"""
