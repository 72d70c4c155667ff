from tests.runs.conftest import toy as toy
