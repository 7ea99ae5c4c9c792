"""Directions of arrival and blind deconvolution, estimated without labels."""
