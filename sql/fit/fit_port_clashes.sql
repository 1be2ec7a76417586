-- One row per ask, node and holder of a host port that it needs.
with ports as (
    select spec, priority, unnest(ports, recursive := true) from src_specs
)

select distinct
    ask,
    node,
    holders.spec,
    wanted.port,
    wanted.protocol,
    not is_nominated and held.priority < wanted.priority as is_evictable
from src_asks as asks
inner join ports as wanted on wanted.spec = asks.spec
inner join ports as held on held.port = wanted.port and held.protocol = wanted.protocol
inner join src_holders as holders on holders.spec = held.spec
where ('0.0.0.0' in (held.address, wanted.address) or held.address = wanted.address)
    and not (is_nominated and held.priority < wanted.priority)
    and not coalesce(
        is_nominated and node = nominated_node and holders.spec = asks.spec and len(pods) = 1, false
    )
