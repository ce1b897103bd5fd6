"""`reknit serve`."""

from typing import Annotated

import typer

from reknit_ui.cli.proxying.flags import ProxyFlags, with_proxy_flags


@with_proxy_flags
def serve(
    flags: ProxyFlags, port: Annotated[int, typer.Option(min=0, max=65535, help="0 picks a free one.")] = 8787
) -> None:
    """Run the proxy."""
    from reknit.proxy.listening import listen
    from reknit_ui.cli.proxying.logs import start_logging
    from reknit_ui.cli.proxying.serving import Serving

    config = flags.config()
    start_logging(as_json=flags.json_logs)
    serving = Serving(config)
    listener = listen(flags.host, port)
    serving.run(listener)
