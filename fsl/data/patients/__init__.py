"""Who is who: which cases stay on one side of an episode or a fold, and which share a verdict."""
