"""The exact likelihood of objects that diffuse, come, go, blink and divide, fitted to the movie itself.

It is all that single molecules and plain diffusers need. Any other movie goes on to the networks.
"""
