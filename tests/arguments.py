"""What a command line's arguments come to."""

from fsl.config.arguments import parse_arguments
from fsl.config.compose import compose_config
from fsl.config.keys import plain_keys
from fsl.config.request import Request


def config_of(arguments):
    return compose_config(plain_keys(parse_arguments(arguments)))


def settings_of(arguments):
    return Request.of(parse_arguments(arguments)).settings()
