"""From a workflow's text to a validated grid."""
