"""`loopwise identify`: what a log proves about a plant, as a report to sign off."""
