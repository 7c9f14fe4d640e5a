"""How far does the support grow under small noise? (Degraux et al., Section 3)"""
