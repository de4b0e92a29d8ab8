"""Training: preparing turns cohorts into arrays, and fitting needs nothing but those arrays."""
