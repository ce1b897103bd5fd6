# Upstreams that cannot be reached: outages, and ways that stay barred.
schema: reknit-scenarios/v1
profile: default
scenarios:
  - name: a connection that cannot be made just now is tried again
    attempts: [[unreachable], [{unreachable: unresolved}], [{unreachable: timeout}], [{text: Done.}, finish]]
    expect: {status: completed, attempts: 4}

  - name: an untrusted certificate is reported at once
    attempts: [[{unreachable: certificate}]]
    expect: &barred {status: failed, attempts: 1, rule: way-barred}

  - name: a proxy that wants a login for its tunnel to Cursor is reported at once
    upstream: cursor
    attempts: [[{unreachable: proxy_login}]]
    expect: *barred

  - name: a proxy that wants a login for plain HTTP is reported at once
    attempts: [[{error: {status: 407}}]]
    expect: *barred

  - name: a compressed body that the upstream cannot read is sent plain
    turns: [{headers: {content-encoding: zstd}}]
    attempts: [[{error: {status: 415}}], [{text: Done.}, finish]]
    expect: {status: completed, attempts: 2, rule: unpack-the-body}
