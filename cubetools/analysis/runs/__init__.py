"""The runs of a study, each reduced to what comparing them needs."""
