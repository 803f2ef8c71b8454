"""A server that two teams share, with a key for each role."""

from test_api import one_state

KEYS = {
    "admin": 'role = "admin"',
    "operator": 'role = "operator"',
    "worker": 'role = "worker"',
    "read-only": "",
    "orders-admin": 'role = "admin"\nmachines = ["orders-*"]',
    "orders-operator": 'role = "operator"\nmachines = ["orders-*"]',
    "orders-worker": 'role = "worker"\nmachines = ["orders-*"]',
    "packer": 'role = "worker"\nactivities = ["pack"]',
    "resizer": 'role = "worker"\nfunctions = ["resize"]',
}
CONFIG = "".join(f'[[server.keys]]\nfile = "{name}.key"\n{rest}\n' for name, rest in KEYS.items())
PREFIX = "arn:aws:states:us-east-1:123456789012"


def secret(server, name):
    return (server.folder / f"{name}.key").read_text().strip()


def client(server, name):
    return server.client(secret(server, name))


def bearer(server, name):
    return {"Authorization": f"Bearer {secret(server, name)}"}


def calling(resource, **parameters):
    return one_state(Type="Task", Resource=f"arn:aws:states:::{resource}", Parameters=parameters)


def trail(server, query="", headers=None):
    """The audit trail, oldest first."""
    status, page = server.http(f"/api/v1/audit?{query}", headers=headers)
    assert status == 200, page
    return page["entries"][::-1]


def deeds(server, query="", headers=None):
    """Who did what to what, with ARNs cut short."""
    return [
        (entry["who"], entry["action"], entry["target"].removeprefix(f"{PREFIX}:"))
        for entry in trail(server, query, headers)
    ]
