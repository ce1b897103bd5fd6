import pytest

from support import proxied

from .apis import Chat, Messages, Responses
from .llama import MODEL, PROGRAM, LlamaServer, Tap


@pytest.fixture(scope="session")
def shared_server(tmp_path_factory):
    if not (PROGRAM.exists() and MODEL.exists()):
        pytest.exit("llama.cpp or its model is not installed: run `make test-real`", returncode=2)
    server = LlamaServer(tmp_path_factory.mktemp("llama") / "server.log")
    yield server
    server.kill()


@pytest.fixture
def server(shared_server):
    shared_server.start()  # a failed test may have left it dead
    return shared_server


@pytest.fixture
def tap(server):
    return Tap(server)


@pytest.fixture(params=[Chat, Responses, Messages], ids=lambda api: api.__name__.lower())
def api(request):
    return request.param


@pytest.fixture
def profile():
    return "default"


@pytest.fixture
async def direct(api, server):
    async with api(server.url) as client:
        yield client


@pytest.fixture
async def through_proxy(api, tap, profile, tmp_path):
    async with proxied(tap, tmp_path, profile=profile, settings=()) as rig, api(rig.url) as client:
        yield client
