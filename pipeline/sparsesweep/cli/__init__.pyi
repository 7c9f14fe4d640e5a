from .certify import certify_files as certify_files
from .commands import main as main
