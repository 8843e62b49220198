-- Healthy: four stages of a pipeline, joined by MVars. Run with -N2 -A32m.
import Control.Concurrent
import Control.Exception
import Control.Monad

main :: IO ()
main = do
  links <- replicateM 5 newEmptyMVar
  forM_ (zip3 [0 ..] links (tail links)) $ \(cap, from, to) -> forkOn cap $ forever $ do
    n <- takeMVar from
    evaluate (length (concatMap show [n .. n + 6000 :: Int])) >>= putMVar to
  _ <- forkIO (forM_ [1 .. 200] (putMVar (head links)))
  replicateM_ 200 (takeMVar (last links))
