-- A DRA claim or its class is missing, or no devices satisfy it.
with lacking as (
    select subject, namespace, kind, claim, class, lack
    from verdicts
    inner join src_device_needs using (ask)
    where lack in ('claim', 'class')
    qualify row_number() over (partition by subject order by lack, need) = 1
),

first_needs as (
    select * from src_device_needs where lack is null
    qualify row_number() over (
        partition by ask order by driver in (select driver from src_claimable_devices), need
    ) = 1
),

short as (
    select
        subject,
        max(basis) as basis,
        first(claim_room order by claim_room.free desc, due desc, node) filter (claim_room.node is not null) as best,
        min(ask) as ask,
        max(due) as most
    from (select distinct subject, ask, proxy, basis from blocked where code = 'device-claim')
    inner join (select node, proxy from like_nodes) using (proxy)
    left join claim_room using (ask, node)
    group by subject
)

select
    subject,
    'device-claim' as code,
    'observed' as basis,
    if(
        lack = 'claim',
        format('{} {} does not exist, or is being deleted.', kind, claim),
        format('{} asks for DeviceClass {}, which does not exist.', coalesce(kind || ' ' || claim, 'It'), class)
    ) as summary,
    case when claim is not null then named(kind, namespace, [claim]) end as objects,
    'Create it, or name one that exists.' as advice,
    if(lack = 'claim', 'kubectl get resourceclaims,resourceclaimtemplates -n <namespace>', 'kubectl get deviceclasses')
        as command,
    true as is_first
from lacking

union all by name

select
    subject,
    'device-claim' as code,
    basis,
    concat(coalesce(coalesce(best.kind, kind) || ' ' || coalesce(best.claim, claim), 'It'), case
        when best is null and driver not in (select driver from src_claimable_devices) or not exists (from src_claimable_devices)
            then format(' asks for class {}, but no ResourceSlice has devices of its driver{}.', class, coalesce(' ' || driver, ''))
        when best is null or best.due = 0
            then format(' asks for class {}, but no device matches it and its selectors.', coalesce(best.class, class))
        when best.wanted > most
            then format(' asks for {} of class {}, and no node has more than {}.', number_of(best.wanted, 'device'), best.class, most::varchar)
        else format(' asks for {} of class {}, and no node has more than {} free.', number_of(best.wanted, 'device'), best.class, best.free::varchar)
    end) as summary,
    case when coalesce(best.claim, claim) is not null
        then named(coalesce(best.kind, kind), namespace, [coalesce(best.claim, claim)])
    end as objects,
    'Compare the claim with the devices that are published.' as advice,
    'kubectl get resourceslices' as command
from short
inner join first_needs using (ask)
inner join (select subject, namespace from src_subjects) using (subject)
