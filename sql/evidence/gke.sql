-- GKE's labels. nvidia.com/gpu is cards x instances per card x clients per instance.
-- Needs a name like: cloud\.google\.com/gke-
with labelled as (
    select
        shape,
        labels['cloud.google.com/gke-accelerator'] as gpu,
        labels['cloud.google.com/gke-tpu-accelerator'] as tpu,
        positive(labels['cloud.google.com/gke-accelerator-count']) as count,
        labels['cloud.google.com/gke-gpu-partition-size'] as profile,
        labels['cloud.google.com/gke-gpu-sharing-strategy'] as strategy,
        nullif(positive(labels['cloud.google.com/gke-max-shared-clients-per-gpu']), 1) as clients,
        positive(divide_up(capacity['nvidia.com/gpu'], coalesce(clients, 1))) as devices
    from src_shapes
)

select
    shape,
    'gke' as source,
    30 as rank,
    if(tpu is null, 'nvidia', 'google') as vendor,
    coalesce(tpu, gpu) as product,
    coalesce(count, case when profile is null and clients > 1 then devices end) as cards,
    if(count is null, 'inferred', 'observed') as cards_basis,
    case when clients > 1 then if(strategy = 'mps', 'mps', 'time-slicing') end as sharing,
    clients as replicas,
    case when profile is not null then 'single' end as mig_strategy,
    case when profile is not null and devices > 0 then map { profile: devices::bigint } end
        as mig_instances,
    case when profile is not null then 0 end as whole_cards,
    'all-' || profile as stock_layout,
    concat_ws(
        ' ',
        'accelerator=' || product,
        'count=' || count,
        'partition-size=' || profile,
        'clients=' || clients
    ) as detail
from labelled
where coalesce(gpu, tpu, profile, clients::text) is not null
