"""Opening the dashboard to a class: its address, its two keys, and the server's options."""

import ipaddress
import json
import socket
from dataclasses import asdict

import psutil

from rda_core.commands.console import out
from rda_core.errors import LabError
from rda_core.store import files, home
from rda_core.ui.classroom import gate

EVERYWHERE = "0.0.0.0"
_VIRTUAL = ("docker", "br-", "veth", "virbr", "vbox", "virtualbox", "vmnet", "vmware", "bridge", "tun", "utun", "wg")
OPTIONS = (
    # Students may know this machine by any name. A site that rebinds its name to it gets no cookie, and has no key.
    "--server.allowedHosts=*",
    "--logger.hideWelcomeMessage=true",  # The message looks up this machine's address on the internet.
    "--client.showErrorDetails=none",
)


def network_addresses() -> list[str]:
    """This machine's IPv4 addresses, read from its own interfaces, with those of virtual ones last."""
    up = {name for name, state in psutil.net_if_stats().items() if state.isup}
    found = [
        (name.lower().startswith(_VIRTUAL), ipaddress.ip_address(entry.address))
        for name, entries in psutil.net_if_addrs().items()
        for entry in entries
        if name in up and entry.family == socket.AF_INET
    ]
    ranked = sorted(found, key=lambda each: each[0])
    return [str(address) for _, address in ranked if not address.is_loopback and not address.is_link_local]


def open_class(address: str, port: int, *, same_links: bool) -> str:
    """Lock the dashboard and print its two links. Gives a link that lets the teacher's own browser in once."""
    hosts = network_addresses() if address == EVERYWHERE else [address]
    if not hosts:
        raise LabError("this machine is on no network; join the class's, or try sharing with --address 127.0.0.1")
    gate.classroom = room = gate.Classroom(_keys(same_links), f"http://{hosts[0]}:{port}")
    out.print(f"Teacher:  {room.link(room.keys.teacher)}")
    out.print(f"Students: {room.link(room.keys.students)}")
    out.print("\nThe teacher's link can delete runs and read this machine's files: keep it off the projector.")
    out.print("The Lessons page shows the students' link in large type. Ctrl-C ends the class.")
    if hosts[1:]:
        out.print(
            f"If students cannot connect, put another of this machine's addresses in the link: {', '.join(hosts[1:])}"
        )
    return room.link(room.once)


def _keys(same_links: bool) -> gate.Keys:
    path = home.home() / "links.json"
    if same_links:
        try:
            return gate.Keys(**files.read_json(path))
        except OSError, ValueError, TypeError:
            raise LabError("--same-links: no earlier links are stored; leave it out to make new ones") from None
    keys = gate.Keys()
    with files.appearing(path) as scratch:
        scratch.touch(mode=0o600)
        scratch.write_text(json.dumps(asdict(keys)), encoding="utf-8")
    return keys
