"""What an experiment is: its decorator, parameters, seeds and code."""
