"""The solver for groups, complex data and joint sparsity. It needs only products with Φ.

`newton` takes full steps, which is quick. `proximal` takes safe ones where those fail.
"""
