"""What hardwon runs or calls outside itself: chat models and their prompts, embedding models, and a sandbox."""
