"""Finds loops in a signal, after Casas: wavelet, autocorrelation and cross-correlation."""
