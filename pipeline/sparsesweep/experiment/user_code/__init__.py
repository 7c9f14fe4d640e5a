"""A user's code: finding it, telling when it has changed, and bringing it to the workers."""
