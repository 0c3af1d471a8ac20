import json
import zipfile

import pytest
from fixtures.saved import current_folder


@pytest.fixture(scope="session")
def altered(tmp_path_factory):
    """Copies a fixture with sound checksums, after `edit(document, members)` has changed it."""
    path = tmp_path_factory.mktemp("altered") / "altered.ulam"

    def alter(name, edit, compression=zipfile.ZIP_STORED):
        with zipfile.ZipFile(current_folder() / f"{name}.ulam") as original:
            members = {member: original.read(member) for member in original.namelist()}
        document = json.loads(members.pop("ulam.json"))
        edit(document, members)
        with zipfile.ZipFile(path, "w", compression) as copy:
            for member, content in ({"ulam.json": json.dumps(document)} | members).items():
                copy.writestr(member, content)
        return path

    return alter
