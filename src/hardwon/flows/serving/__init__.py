"""What only a team's server does: tokens, uploads, and the feed of changes for replicas."""
