"""The tracker that needs no settings.

From its present beliefs about the links it measures the movie, and from those measurements it scores the
links again. Objects that only diffuse, come and go are scored by their exact likelihood, and all others by
two small fitted networks.

    scene -> first_guess -> random_walk, or network_rounds (estimates -> scoring) -> solution -> explain
"""
