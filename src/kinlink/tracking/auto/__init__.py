"""The tracker that needs no settings.

It alternates between two halves. From its present beliefs about the links it measures the movie: shared
motion, the size of steps, each track's habits, the rates of events. Then it proposes links, describes each by
numbers without units, scores them with a small fitted network, and turns the scores into new beliefs.

    scene -> first_guess -> beliefs -> motion, trails, census -> proposals -> evidence -> network -> beliefs
"""
