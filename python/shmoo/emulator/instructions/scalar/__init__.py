"""The instructions that compute on registers alone."""
