-- Karpenter on AWS and Azure, and EKS Auto Mode. A count of 0 is a fraction of one card.
-- Needs a name like: /(instance-(gpu|accelerator)|sku-gpu)-
with prefixes (prefix) as (
    values
        ('karpenter.k8s.aws/instance-gpu-'),
        ('karpenter.k8s.aws/instance-accelerator-'),
        ('eks.amazonaws.com/instance-gpu-'),
        ('eks.amazonaws.com/instance-accelerator-'),
        ('karpenter.azure.com/sku-gpu-')
)

select
    shape,
    'karpenter' as source,
    40 as rank,
    lower(labels[prefix || 'manufacturer']) as vendor,
    upper(labels[prefix || 'name']) as product,
    positive(labels[prefix || 'memory']) as memory_mib,
    if(labels[prefix || 'count'] = '0', 1, positive(labels[prefix || 'count'])) as cards,
    if(labels[prefix || 'count'] = '0', 'inferred', 'observed') as cards_basis,
    format('labels {}*', prefix) as detail
from src_shapes
cross join prefixes
where labels[prefix || 'name'] <> '' or positive(labels[prefix || 'count']) is not null
