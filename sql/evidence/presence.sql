-- Labels that say only that a card is there: the GPU Operator's, NFD's and AKS's.
with signs (label, value, vendor) as (
    values
        ('nvidia.com/gpu.present', 'true', 'nvidia'),
        ('feature.node.kubernetes.io/pci-10de.present', 'true', 'nvidia'),
        ('feature.node.kubernetes.io/pci-0300_10de.present', 'true', 'nvidia'),
        ('feature.node.kubernetes.io/pci-0302_10de.present', 'true', 'nvidia'),
        ('feature.node.kubernetes.io/amd-gpu', 'true', 'amd'),
        ('feature.node.kubernetes.io/amd-vgpu', 'true', 'amd'),
        ('kubernetes.azure.com/accelerator', 'nvidia', 'nvidia'),
        ('accelerator', 'nvidia', 'nvidia')
)

select
    shape,
    'presence' as source,
    90 as rank,
    vendor,
    format('{}={}', label, value) as detail
from src_shapes
inner join signs on labels[label] = value
