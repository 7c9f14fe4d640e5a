"""The worker's side: `task` commits a block, whose cells `sandbox` has `child` compute."""
