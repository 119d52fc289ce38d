"""What priors, parallaxes and photometry add to the labels from a spectrum."""
