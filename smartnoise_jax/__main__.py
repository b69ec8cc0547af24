"""`python -m smartnoise_jax`."""

from smartnoise_jax.cli.main import main

main()
