"""Real schedulers, workers, clients, S3 servers and hosts, for tests that disturb them."""
