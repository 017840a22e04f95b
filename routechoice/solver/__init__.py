"""Values, likelihoods and policies, on arrays alone."""
