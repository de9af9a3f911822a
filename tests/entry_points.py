"""What an installed trigraph offers to other programs, read from the checkout's setup.cfg."""

import configparser
import pkgutil

from tests.processes import ROOT


def entry_point(group):
    """The object that is registered in `group` under the name trigraph."""
    config = configparser.ConfigParser()
    config.read(ROOT / "setup.cfg")
    entries = configparser.ConfigParser()
    entries.read_string(f"[{group}]{config['options.entry_points'][group]}")
    return pkgutil.resolve_name(entries[group]["trigraph"])
