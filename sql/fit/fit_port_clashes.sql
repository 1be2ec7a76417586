-- One row per pod request, node and holder of a host port that it needs.
with wanted as (
    select pod_request, priority, nominated_node, unnest(ports, recursive := true) from src_pod_requests
),

held as (
    select spec, priority, unnest(ports, recursive := true) from src_specs
)

select distinct
    pod_request,
    node,
    spec,
    port,
    protocol,
    not is_nominated and held.priority < wanted.priority as is_evictable
from wanted
inner join held using (port, protocol)
inner join src_holders using (spec)
where ('0.0.0.0' in (held.address, wanted.address) or held.address = wanted.address)
    and not (is_nominated and held.priority < wanted.priority)
    -- A nominated pod does not clash with itself.
    and not coalesce(
        is_nominated and node = nominated_node and held.priority = wanted.priority and len(pods) = 1,
        false
    )
