-- CoreWeave's labels. A size in the model's name need not be GPU memory.
-- Needs a name like: gpu\.nvidia\.com/
select
    shape,
    'coreweave' as source,
    45 as rank,
    'nvidia' as vendor,
    coalesce(labels['gpu.nvidia.com/model'], labels['gpu.nvidia.com/class']) as product,
    positive(labels['gpu.nvidia.com/count']) as cards,
    'observed' as cards_basis,
    'labels gpu.nvidia.com/*' as detail
from src_shapes
where product is not null
