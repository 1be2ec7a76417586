-- A claim is missing or unbound, or its volume is where the cards are not.
with refused as (
    select subject, namespace, claim, volumes.state, is_provisioning
    from verdicts
    inner join src_ask_volumes as volumes using (ask)
    where volumes.state like 'volume-%' or (is_provisioning and verdicts.state = 'pending' and has_room)
    qualify row_number() over (partition by subject order by is_provisioning, claim) = 1
),

elsewhere as (
    select subject, max(basis) as basis, sorted_set(name) as names,
        sorted_set(claim) as claims, bool_and(volumes.state = 'waiting') as is_unmade
    from blocked
    inner join like_nodes using (proxy)
    inner join src_ask_volumes as volumes using (ask)
    where code = 'volume' and is_pinned
    group by subject
)

select
    subject,
    'volume' as code,
    'observed' as basis,
    format('PersistentVolumeClaim {} {}.', claim, case state
        when 'volume-claim-missing' then 'does not exist'
        when 'volume-claim-not-made' then 'has not been made for it yet'
        when 'volume-claim-deleting' then 'is being deleted'
        when 'volume-lost' then 'is bound to a volume that does not exist'
        when 'volume-unbound' then 'is not bound, and no node is tried until it is'
        else 'has had a node chosen for it, and waits for its volume to be provisioned'
    end) as summary,
    named('PersistentVolumeClaim', namespace, [claim]) as objects,
    if(state = 'volume-claim-missing', 'Create the claim, or name one that exists.', 'Read the claim''s Events.') as advice,
    if(
        state = 'volume-claim-missing',
        'kubectl get pvc -n <namespace>',
        'kubectl describe -n <namespace> pvc/' || claim
    ) as command,
    true as is_first
from refused

union all by name

select
    subject,
    'volume' as code,
    basis,
    format(
        if(
            is_unmade,
            'It would fit on {}, but no volume can be had there for PersistentVolumeClaim {}.',
            'It would fit on {}, but the volume of PersistentVolumeClaim {} is in another zone or on another node.'
        ),
        nodes_named(names), some_of(claims)
    ) as summary,
    named('PersistentVolumeClaim', namespace, claims) as objects,
    'Add cards where the volume is, or make a volume where the cards are.' as advice,
    'kubectl describe -n <namespace> pvc/' || claims[1] as command
from elsewhere
inner join (select subject, namespace from src_subjects) using (subject)
