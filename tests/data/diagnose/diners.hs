-- deadlock: five diners each pick up their left fork first. Run with -N2 -A8m.
import Control.Concurrent
import Control.Monad

main :: IO ()
main = do
  forks <- replicateM 5 (newMVar ())
  done <- newEmptyMVar
  forM_ (zip forks (tail (cycle forks))) $ \(left, right) -> forkIO $ do
    takeMVar left
    threadDelay 20000
    takeMVar right
    putMVar done ()
  replicateM_ 5 (takeMVar done)
