"""The compiled lasso behind sparse coding and learning."""
