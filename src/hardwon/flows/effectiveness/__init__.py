"""Report what agents were told, and measure its effect."""
