"""Where a model's limits come from: --context-window, then the Models API, then the table."""

from agent.client import Client
from agent.models import Catalogue
from agent.setup.schema import Settings


async def test_the_models_api_beats_the_table_and_the_flag_beats_both(start, server):
    assert (await start(model="claude-opus-4-5")).agent.model.window == 200_000
    answer = {"max_input_tokens": 500_000, "max_tokens": 9_000, "capabilities": None}
    Catalogue(server.url).learn("claude-opus-4-5", answer)
    driver = await start(model="claude-opus-4-5")
    await driver.say("hello")
    assert driver.agent.model.window == 500_000
    assert (server.requests[-1]["max_tokens"], server.requests[-1]["thinking"]["type"]) == (9_000, "enabled")
    assert (await start(model="claude-opus-4-5", context_window=700_000)).agent.model.window == 700_000


async def test_a_new_model_is_described_before_its_first_call_and_remembered(start, server):
    driver = await start(model="claude-novel-9")
    await driver.say("hello")
    assert server.requests[0]["thinking"]["type"] == "adaptive"
    server.describes_models = False
    assert (await start(model="claude-novel-9")).agent.model.window == 1_000_000


async def test_an_unknown_price_shows_as_unknown(start, server):
    server.describes_models = False
    driver = await start(model="local")
    await driver.say("hello")
    assert driver.agent.gauge().dollars is None and driver.agent.bill().dollars is None
    assert "thinking" not in server.requests[0]


def test_a_useless_description_leaves_the_table_in_force():
    catalogue = Catalogue("server")
    for answer in ("<html>", None, {"max_input_tokens": -1}, {"max_input_tokens": 0, "max_tokens": None}):
        catalogue.learn("claude-opus-5-5", answer)
        assert catalogue.model("claude-opus-5-5").window == 1_000_000


def test_a_clouds_id_for_a_model_is_priced_as_that_model():
    catalogue = Catalogue("server")
    for name in ("us.anthropic.claude-opus-4-5-20251101-v1:0", "claude-opus-4-5@20251101"):
        assert catalogue.model(name).prices == catalogue.model("claude-opus-4-5").prices


async def test_a_limit_learnt_of_one_model_is_not_held_against_another(start, server):
    driver = await start()
    server.window = 500
    await driver.say("hello")
    driver.agent.set_model("sonnet")
    assert (driver.agent.model.name, driver.agent.model.window) == ("claude-sonnet-5-6", 1_000_000)


async def test_an_empty_base_url_means_the_hosted_service(monkeypatch):
    monkeypatch.setenv("ANTHROPIC_BASE_URL", "")
    client = Client(Settings())
    assert (await client.load()).base_url.host == "api.anthropic.com"  # Nothing is sent.
    await client.close()
