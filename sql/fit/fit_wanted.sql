-- One row per ask and resource that it requests.
select ask, nominated_node, priority, entry.key as resource, entry.value as wanted, dra_resources
from (select *, unnest(map_entries(requests)) as entry from src_asks)
where wanted > 0
